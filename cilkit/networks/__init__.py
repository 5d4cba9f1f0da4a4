"""Networks in torch: other libraries' backbones, and importing and exporting classifiers."""

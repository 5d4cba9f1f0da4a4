"""Sources of images, their decoding, their order and their augmentation."""

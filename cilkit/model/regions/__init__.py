"""Several objects in one photo: finding them, naming them, and scoring that."""

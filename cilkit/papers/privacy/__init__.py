"""What an artifact gives away of the images that it learnt from."""

"""A trained model in use: labelling new images, and export."""

"""From features of images and concepts to inferred groups."""

"""From what the user set, through the presets, to complete settings."""

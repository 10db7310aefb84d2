"""What a run can be told: the schema, the presets, and how the two meet."""

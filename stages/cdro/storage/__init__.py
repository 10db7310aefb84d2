"""Files: versioned records, arrays too large for memory, CSV, and the per-user cache."""

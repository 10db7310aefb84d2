"""All that knows of DVC: making, upgrading and comparing projects, and their files."""

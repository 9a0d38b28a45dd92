"""A folder for each step of a build. The steps meet only through their tables."""

"""Looking inside a build."""

"""A reader for each file format. Each yields numbered records whose text is as it was written."""

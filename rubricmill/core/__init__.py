"""What every other package stands on: records, hashing, text, files, templates and plugins."""

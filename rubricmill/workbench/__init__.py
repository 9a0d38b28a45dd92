"""What looks at a build, or works beside one."""

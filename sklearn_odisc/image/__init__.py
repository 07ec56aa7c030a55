"""Reading images and turning them into rows."""

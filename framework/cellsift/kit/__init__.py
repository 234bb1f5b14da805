"""What plugin authors use: the scaffold and the recipe schema."""

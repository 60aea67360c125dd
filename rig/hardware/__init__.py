"""The three seams between a box's loop and the world: panel, player and clock."""

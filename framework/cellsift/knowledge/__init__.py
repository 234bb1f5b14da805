"""What others know about genes: marker sets, pathways and interactions."""

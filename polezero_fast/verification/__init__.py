"""Speaker systems, their models, and the conditions under which they hold."""

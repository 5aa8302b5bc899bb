"""Points out what an author may not have meant."""

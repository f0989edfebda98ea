"""Rules and argument checks that the families of ops share."""

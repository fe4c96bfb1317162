"""Between points and the sites of a grid."""

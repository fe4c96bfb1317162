"""What every op needs: the library, argument checks, geometry and the table cache."""

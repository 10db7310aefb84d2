"""What every package uses: errors, limits, arrays, and how a setting is declared."""

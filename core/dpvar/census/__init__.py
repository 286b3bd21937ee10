"""What we know of the US Census Bureau: its words, geography, products, settings and spine."""

"""`jbp expressions`, `jbp megamix`, `jbp holons` and `jbp expertise`."""

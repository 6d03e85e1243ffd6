"""The one reader of text tables, as people and instruments save them."""

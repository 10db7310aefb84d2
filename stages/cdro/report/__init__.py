"""The result for people: a self-contained web page, and the object that `fit` returns."""

"""Tables of numbers: their cells, their headers and labels, and the matrix or the data that they hold."""

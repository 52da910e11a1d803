"""The proofs in Coq. `Definitions.v` and `words.py` are what a reader has to audit."""

"""The search for counterexamples (propose, climb, shrink, certify), their replay, and parameter sweeps."""

"""Stratified Datalog with comparisons, counting and proofs. It knows nothing of claims."""

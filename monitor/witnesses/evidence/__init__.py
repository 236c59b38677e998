"""Defect evidence: lines in the envelope spectrum."""

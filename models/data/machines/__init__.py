"""Random whole machines: the training set of the scorer, and outliers for the classifiers.

The ranges here are broad rather than exact. They cover what test rigs and plants are known to show, with a
margin, so that a network can't lean on the details of any one machine.
"""

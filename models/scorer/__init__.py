"""The learned scorer: from a capture's spectra to the shaft's speed, and then to what is damaged.

Two small networks do this, trained on simulated machines alone. Their inputs are heights over the noise floor
and depths of modulation, at multiples of the shaft's speed, so none depends on a rig's resonances or level.
"""

"""Rebuilds the scorer from simulated machines alone:  python -m models.training.scorer"""

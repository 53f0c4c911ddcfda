"""This package computes the official scores and their intervals, writes submissions and draws plots."""

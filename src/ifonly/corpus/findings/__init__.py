"""Carry out `ifonly predict`: its inputs, resuming, Ray, the writers and the HTML page."""

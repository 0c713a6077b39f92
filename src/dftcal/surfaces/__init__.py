"""Slabs, adsorbates and the reference gases that put them on one energy scale."""

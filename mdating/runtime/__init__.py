"""Devices, threads, memory and optional dependencies."""

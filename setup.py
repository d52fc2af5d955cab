"""Lets tools that look for a setup.py install ctxnav. The metadata is in pyproject.toml."""

from setuptools import setup

setup()

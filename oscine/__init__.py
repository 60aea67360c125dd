"""The ground floor: what two or more of Oscine's packages need."""

__version__ = "0.1.0"

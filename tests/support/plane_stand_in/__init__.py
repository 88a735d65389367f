"""A stand-in for the REST API of Plane Community Edition 1.3.1, with its races, and with faults on request."""

from tests.support.plane_stand_in.server import PlaneStandIn

__all__ = ["PlaneStandIn"]

from . import field_methods as field_methods

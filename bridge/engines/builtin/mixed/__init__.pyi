from . import summing as summing

from .files import for_file as for_file
from .files import with_test as with_test
from .outcome import Outcome as Outcome
from .recipe import Recipe as Recipe
from .tasks import task as task

/** What either service can do to a table's data, each time with new random arguments. */
interface DataCalls {
  Call put();

  Call delete();

  /** An increment, an append or a conditional write. */
  Call modify();

  /** Any read that is one call. */
  Call get();

  Call openScanner();

  Call fetch(Twins.Scanner scanner);

  Call close(Twins.Scanner scanner);
}

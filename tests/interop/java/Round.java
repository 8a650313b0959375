/** A series of calls that depends only on its seed, and on nothing that came before. */
interface Round {
  void play();

  /** Removes whatever the round made, however far it got. */
  void tidy();

  static void drop(Twins twins, String table) {
    twins.sendUnchecked(Service.THRIFT1.call("disableTable", Dice.bytes(table)));
    twins.sendUnchecked(Service.THRIFT1.call("deleteTable", Dice.bytes(table)));
  }
}

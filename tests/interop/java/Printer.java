import java.nio.ByteBuffer;
import java.util.Collection;
import java.util.Map;
import java.util.StringJoiner;
import java.util.function.BiFunction;
import java.util.stream.Collectors;
import org.apache.hadoop.hbase.util.Bytes;
import org.apache.thrift.TBase;
import org.apache.thrift.TFieldIdEnum;
import org.apache.thrift.meta_data.FieldMetaData;

/**
 * Prints any Thrift value so that two texts are equal only if the values are.
 *
 * @param mask given "Struct.field" and the field's value, returns what to print in its place
 */
record Printer(BiFunction<String, Object, Object> mask) {
  static final Printer PLAIN = new Printer((field, value) -> value);

  String print(Object value) {
    if (value instanceof ByteBuffer buffer) return '"' + Bytes.toStringBinary(buffer) + '"';
    if (value instanceof byte[] bytes) return print(ByteBuffer.wrap(bytes));
    if (value instanceof TBase<?, ?> struct) return printStruct(struct);
    if (value instanceof Collection<?> list) {
      return list.stream().map(this::print).collect(Collectors.joining(", ", "[", "]"));
    }
    if (value instanceof Map<?, ?> map) {
      return map.entrySet().stream()
          .map(entry -> print(entry.getKey()) + ": " + print(entry.getValue()))
          .sorted()
          .collect(Collectors.joining(", ", "{", "}"));
    }
    return String.valueOf(value);
  }

  @SuppressWarnings("unchecked")
  static Map<TFieldIdEnum, FieldMetaData> fieldsOf(TBase<?, ?> struct) {
    return (Map<TFieldIdEnum, FieldMetaData>) FieldMetaData.getStructMetaDataMap(struct.getClass());
  }

  private <F extends TFieldIdEnum> String printStruct(TBase<?, F> struct) {
    var text = new StringJoiner(" ", "(", ")");
    for (TFieldIdEnum id : fieldsOf(struct).keySet()) {
      F field = struct.fieldForId(id.getThriftFieldId());
      if (!struct.isSet(field)) continue;
      String path = struct.getClass().getSimpleName() + "." + field.getFieldName();
      text.add(field.getFieldName() + "=" + print(mask.apply(path, struct.getFieldValue(field))));
    }
    return text.toString();
  }
}

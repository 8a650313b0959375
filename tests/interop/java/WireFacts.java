import java.lang.reflect.Method;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import org.apache.thrift.TBase;
import org.apache.thrift.TEnum;
import org.apache.thrift.TException;
import org.apache.thrift.TFieldIdEnum;
import org.apache.thrift.TFieldRequirementType;
import org.apache.thrift.TUnion;
import org.apache.thrift.meta_data.EnumMetaData;
import org.apache.thrift.meta_data.FieldMetaData;
import org.apache.thrift.meta_data.FieldValueMetaData;
import org.apache.thrift.meta_data.ListMetaData;
import org.apache.thrift.meta_data.MapMetaData;
import org.apache.thrift.meta_data.SetMetaData;
import org.apache.thrift.meta_data.StructMetaData;
import org.apache.thrift.protocol.TType;

/**
 * Prints all that HBase's generated classes say of a service, a fact to a line, for test_idl.py.
 *
 * <p>Argument: THRIFT1 or THRIFT2.
 */
final class WireFacts {
  private static final Map<Byte, String> SCALARS =
      Map.of(
          TType.BOOL,
          "bool",
          TType.BYTE,
          "i8",
          TType.I16,
          "i16",
          TType.I32,
          "i32",
          TType.I64,
          "i64",
          TType.STRING,
          "binary");

  private final Set<Class<?>> printed = new HashSet<>();

  private WireFacts() {}

  public static void main(String[] args) throws ReflectiveOperationException {
    Service service = Service.valueOf(args[0]);
    var facts = new WireFacts();
    System.out.println("service " + service.generated.getSimpleName());
    for (Method method : service.methods.values()) {
      System.out.println("method " + method.getName());
      String base = service.generated.getName() + "$" + method.getName();
      facts.printFields(Class.forName(base + "_args"));
      facts.printFields(Class.forName(base + "_result"));
      // The metadata of a thrown field does not name its class.
      for (Class<?> thrown : method.getExceptionTypes()) {
        if (thrown != TException.class) facts.printStruct(thrown);
      }
    }
  }

  private void printStruct(Class<?> type) throws ReflectiveOperationException {
    if (!printed.add(type)) return;
    String kind =
        TUnion.class.isAssignableFrom(type)
            ? "union"
            : TException.class.isAssignableFrom(type) ? "exception" : "struct";
    System.out.println(kind + " " + type.getSimpleName());
    printFields(type);
  }

  private void printFields(Class<?> type) throws ReflectiveOperationException {
    var blank = (TBase<?, ?>) type.getConstructor().newInstance();
    for (Map.Entry<TFieldIdEnum, FieldMetaData> entry : Printer.fieldsOf(blank).entrySet()) {
      short id = entry.getKey().getThriftFieldId();
      FieldMetaData field = entry.getValue();
      boolean isThrown =
          field.valueMetaData.isStruct() && !(field.valueMetaData instanceof StructMetaData);
      String wireType =
          isThrown
              ? type.getField(field.fieldName).getType().getSimpleName()
              : typeOf(field.valueMetaData);
      String need =
          blank instanceof TUnion || field.requirementType == TFieldRequirementType.OPTIONAL
              ? "optional"
              : field.requirementType == TFieldRequirementType.REQUIRED ? "required" : "req_out";
      System.out.printf(
          "field %s.%s %d %s %s = %s%n",
          type.getSimpleName(), field.fieldName, id, need, wireType, defaultOf(blank, id));
    }
  }

  /** Java cannot tell no default from a default of zero, so both are 0. */
  private static <F extends TFieldIdEnum> Object defaultOf(TBase<?, F> blank, short id) {
    Object value = blank instanceof TUnion ? null : blank.getFieldValue(blank.fieldForId(id));
    if (value instanceof TEnum member) return member.getValue();
    if (value instanceof Boolean flag) return flag ? 1 : 0;
    return value == null ? 0 : value;
  }

  private String typeOf(FieldValueMetaData type) throws ReflectiveOperationException {
    if (type instanceof ListMetaData list) return "list<" + typeOf(list.elemMetaData) + ">";
    if (type instanceof SetMetaData set) return "set<" + typeOf(set.elemMetaData) + ">";
    if (type instanceof MapMetaData map) {
      return "map<" + typeOf(map.keyMetaData) + "," + typeOf(map.valueMetaData) + ">";
    }
    if (type instanceof StructMetaData struct) {
      printStruct(struct.structClass);
      return struct.structClass.getSimpleName();
    }
    if (type instanceof EnumMetaData choice) {
      for (TEnum member : choice.enumClass.getEnumConstants()) {
        System.out.printf(
            "enum %s.%s = %d%n", choice.enumClass.getSimpleName(), member, member.getValue());
      }
      return "i32";
    }
    return SCALARS.get(type.type);
  }
}

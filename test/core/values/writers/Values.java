import java.io.*;
import java.math.*;
import java.time.*;
import java.util.*;
import java.util.concurrent.*;

/** Prints one JSON line for each value: its name, its layers, its bytes, and what it must decode to. */
public class Values {
  enum Plan { FREE, PRO }
  static class Account implements Serializable { long id = Long.MIN_VALUE; }
  static class User extends Account { String name = "Ann"; Plan plan = Plan.PRO; User friend; float score = 0.1f; transient int hidden = 1; }
  static class Cart extends ArrayList<String> { int owner = 7; }
  record Line(String sku, int count) implements Serializable {}
  public static class Own implements Externalizable {
    public void writeExternal(ObjectOutput out) throws IOException { out.writeByte(255); out.writeObject("mine"); }
    public void readExternal(ObjectInput in) {}
  }

  static void emit(String name, Object value, String expected) throws IOException {
    var bytes = new ByteArrayOutputStream();
    try (var out = new ObjectOutputStream(bytes)) { out.writeObject(value); }
    System.out.printf("{\"name\":\"%s\",\"layers\":[\"java\"],\"hex\":\"%s\",\"expected\":%s}%n",
        name, HexFormat.of().formatHex(bytes.toByteArray()), expected.replace('\'', '"'));
  }

  static Object[] all(Object... items) { return items; }

  public static void main(String[] args) throws IOException {
    emit("text", "a\0\u00e9\ud83d\ude00\u4e2d", "'a\\u0000\\u00e9\\ud83d\\ude00\\u4e2d'");
    emit("long text", "x".repeat(70000), "'" + "x".repeat(70000) + "'");
    emit("one number", 1800, "1800");
    emit("numbers", all(-1, Long.MAX_VALUE, -(1L << 40), (short) -3, (byte) -4, 0.1, 0.1f, true, 'c', null, BigInteger.TWO.pow(70).negate(),
        BigInteger.ZERO, new BigDecimal("-0.050"), new BigDecimal("1E+3"), new BigDecimal("12345678901234567890.12")),
        "[-1,'9223372036854775807',-1099511627776,-3,-4,0.1,0.1,true,'c',null,'-1180591620717411303424',0,'-0.050','1000','12345678901234567890.12']");
    emit("arrays", all(new int[] {1, -2}, new byte[] {-1}, new char[] {'h', 'i'}, new String[][] {{"a"}}, new double[] {1.5}),
        "[[1,-2],{'base64':'/w=='},'hi',[['a']],[1.5]]");
    var one = List.of("a");
    emit("lists", all(one, new ArrayList<>(one), new LinkedList<>(one), new HashSet<>(one), new LinkedHashSet<>(one), new TreeSet<>(one),
        new ArrayDeque<>(one), new Vector<>(one), Arrays.asList("a"), Set.of("a"), Collections.singletonList("a"), new CopyOnWriteArrayList<>(one),
        new CopyOnWriteArraySet<>(one), new ConcurrentLinkedQueue<>(one), new PriorityQueue<>(one), Collections.unmodifiableList(new ArrayList<>(one)),
        Collections.unmodifiableSet(new TreeSet<>(one)), Collections.emptyList(), EnumSet.of(Plan.PRO)), "[" + "['a'],".repeat(17) + "[],['PRO']]");
    var map = Map.of("k", 1);
    emit("maps", all(map, new HashMap<>(map), new LinkedHashMap<>(map), new TreeMap<>(map), new Hashtable<>(map), new ConcurrentHashMap<>(map),
        Collections.singletonMap("k", 1), Collections.unmodifiableMap(new HashMap<>(map)), new EnumMap<>(Map.of(Plan.FREE, 2))),
        "[" + "{'k':1},".repeat(8) + "{'FREE':2}]");
    var at = Instant.parse("2024-01-02T03:04:05.000000006Z");
    emit("times", all(at, new Date(-1), java.sql.Timestamp.from(at), LocalDate.of(2024, 2, 29), LocalTime.of(0, 0), LocalTime.of(3, 4),
        LocalDateTime.of(2024, 1, 2, 3, 4, 5), at.atZone(ZoneId.of("Europe/Berlin")), at.atOffset(ZoneOffset.ofHours(-5)), Duration.ofMillis(1800500),
        Duration.ofMinutes(30), Period.of(1, 2, 3), YearMonth.of(2024, 5)),
        "['2024-01-02T03:04:05.000000006Z','1969-12-31T23:59:59.999Z','2024-01-02T03:04:05.000000006Z','2024-02-29','00:00:00','03:04:00',"
        + "'2024-01-02T03:04:05','2024-01-02T04:04:05.000000006+01:00[Europe/Berlin]','2024-01-01T22:04:05.000000006-05:00','PT1800.5S','PT1800S','P1Y2M3D','2024-05']");
    var id = new UUID(-2, -3);
    emit("others", all(id, Locale.US, new StringBuilder("ab"), java.net.URI.create("a:b"), String.class), "['" + id + "','en-US','ab','a:b','java.lang.String']");
    var user = new User();
    user.friend = user;
    var shown = "{'$class':'Values$User','id':'-9223372036854775808','name':'Ann','plan':'PRO','score':0.1,'friend':{'$cycle':1}}";
    emit("references", all(user, user, Plan.PRO), "[" + shown + "," + shown + ",'PRO']");
    var cart = new Cart();
    cart.add("x");
    emit("objects", all(cart, new Line("s", 2), new Own()), "[{'$class':'Values$Cart','owner':7,'$value':['x']},{'$class':'Values$Line','sku':'s','count':2},"
        + "{'$class':'Values$Own','$written by Values$Own':[{'base64':'/w=='},'mine']}]");
  }
}

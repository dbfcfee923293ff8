# Prints one JSON line for each value: its name, its layers, its bytes, and what it must decode to.
%w[bigdecimal date json set zlib].each { |name| require name }

def emit(name, value, expected, layers = ["marshal"], bytes = Marshal.dump(value))
  puts JSON.generate(name: name, layers: layers, hex: bytes.unpack1("H*"), expected: expected)
end

class User
  def initialize
    @name = "Ann"
    @friend = self
  end
end
class Params < Hash; end
Line = Struct.new(:sku, :count)

small = [0, 1, -1, 122, 123, -123, -124, 256, -256, -257, 70_000, -70_000, 2**30, -2**40, 0.1, -1e300, nil, true, false]
emit "numbers", small + [2**70, -2**70, Float::INFINITY], small + [(2**70).to_s, (-2**70).to_s, "Infinity"]
emit "text", ["é", :name, :name, :é, :é, "\xff".b, "日本".encode("Shift_JIS"), /a+/i, String],
     ["é", "name", "name", "é", "é", { base64: "/w==" }, "日本", "/a+/", "String"]
emit "collections", [{ a: 1, "b" => [2], 3 => nil }, Set[1, 2], Params[:k, 1], Line.new("s", 2)],
     [{ a: 1, b: [2], "3": nil }, [1, 2], { k: 1 }, { "$class": "Line", sku: "s", count: 2 }]
time = Time.new(2024, 1, 2, 3, 4, Rational("5.123456789"), "+02:00")
text = "shared"
emit "classes", [time, Time.utc(1969, 12, 31), Date.new(2024, 2, 29), DateTime.new(2024, 1, 2, 3, 4, 5, "-05:00"), BigDecimal("-12.05"), BigDecimal("1200"), time, text, text],
     ["2024-01-02T03:04:05.123456789+02:00", "1969-12-31T00:00:00Z", "2024-02-29", "2024-01-02T03:04:05-05:00", "-12.05", "1200", "2024-01-02T03:04:05.123456789+02:00", text, text]
user = User.new
shown = { "$class": "User", name: "Ann", friend: { "$cycle": 1 } }
emit "references", [1.5, 2**70, user, user, 1.5], [1.5, (2**70).to_s, shown, shown, 1.5]
emit "compressed", nil, { a: 1 }, %w[zlib marshal], Zlib.deflate(Marshal.dump({ a: 1 }))

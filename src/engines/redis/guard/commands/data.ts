import type { CommandGroup } from "./group.ts";

const EXPIRY = "EX time|PX time|EXAT time|PXAT time";
const COMPARISON = "IFEQ old|IFNE old|IFDEQ digest|IFDNE digest";
const LCS_OPTIONS = "LEN|IDX|MINMATCHLEN length|WITHMATCHLEN";
const FIELDS = "FIELDS #{field}";
const PAGE = "MATCH pattern|COUNT count";
const LIMIT = "LIMIT offset count";
const COMBINE = "WEIGHTS @{weight}|AGGREGATE (SUM|MIN|MAX|COUNT)";
const UNIT = "(M|KM|FT|MI)";
const GEO_ORDER = "ASC|DESC|COUNT count|ANY";
const GEO_SHOW = `${GEO_ORDER}|WITHCOORD|WITHDIST|WITHHASH`;
const GEO_AREA = `FROMMEMBER centre|FROMLONLAT longitude latitude|BYRADIUS radius ${UNIT}|BYBOX width height ${UNIT}|BYPOLYGON #{x y}`;
const REFERENCES = "KEEPREF|DELREF|ACKED";
const TRIM = `MAXLEN [=|~] size|MINID [=|~] id|LIMIT count|${REFERENCES}`;
const VECTOR = "FP32 vector|VALUES #{number}";

const server: CommandGroup = {
  reads: { PING: "value?", ECHO: "value", "TIME,DBSIZE,LASTSAVE": "", INFO: "{section}?" },
};

const keys: CommandGroup = {
  reads: {
    "TYPE,TTL,PTTL,EXPIRETIME,PEXPIRETIME,DUMP": "key",
    "OBJECT ENCODING,OBJECT FREQ,OBJECT IDLETIME,OBJECT REFCOUNT": "key",
    "EXISTS,TOUCH": "{key}",
    "MEMORY USAGE": "key [SAMPLES count]",
    SCAN: `cursor [${PAGE}|TYPE type]`,
    SORT_RO: `key [BY by-pattern|${LIMIT}|GET* get-pattern|ASC|DESC|ALPHA]`,
  },
  writes: {
    "DEL,UNLINK": "{-key}",
    "EXPIRE,PEXPIRE,EXPIREAT,PEXPIREAT": "-key time [NX|XX|GT|LT]",
    PERSIST: "+key",
    RENAME: "+key !key",
    RENAMENX: "+key +key",
    COPY: "key !key [DB db|REPLACE]",
    MOVE: "+key db",
  },
};

const strings: CommandGroup = {
  type: "string",
  reads: {
    "GET,STRLEN,DIGEST": "key",
    "MGET,PFCOUNT": "{key}",
    "GETRANGE,SUBSTR": "key start stop",
    LCS: `key key [${LCS_OPTIONS}]`,
    STRALGO: `(LCS) [KEYS key key|STRINGS value value|${LCS_OPTIONS}]`,
    GETBIT: "key offset",
    BITCOUNT: "key start? stop? [BYTE|BIT]",
    BITPOS: "key bit start? stop? [BYTE|BIT]",
    BITFIELD_RO: "key [GET* encoding position]",
  },
  creators: {
    SET: `!key value [NX|XX|GET|KEEPTTL|${EXPIRY}|${COMPARISON}]`,
    "SETNX,APPEND": "+key value",
    "SETEX,PSETEX": "!key time value",
    GETSET: "!key value",
    MSET: "{!key value}",
    MSETNX: "{+key value}",
    MSETEX: `#{!key value} [NX|XX|KEEPTTL|${EXPIRY}]`,
    SETRANGE: "-key offset value",
    "INCR,DECR": "+key",
    "INCRBY,DECRBY,INCRBYFLOAT": "+key amount",
    INCREX: `-key [BYFLOAT amount|BYINT amount|SATURATE|LBOUND bound|UBOUND bound|${EXPIRY}|PERSIST|ENX]`,
    SETBIT: "-key offset bit",
    BITFIELD:
      "-key [GET* encoding position|SET* encoding bit-offset amount|INCRBY* encoding bit-offset amount|OVERFLOW* (WRAP|SAT|FAIL)]",
    BITOP: "(AND|OR|XOR|NOT|DIFF|DIFF1|ANDOR|ONE) !key {key}",
    PFADD: "+key {value}?",
    PFMERGE: "+key {key}?",
  },
  writes: {
    GETDEL: "-key",
    GETEX: `-key [${EXPIRY}|PERSIST]`,
    DELEX: `!key [${COMPARISON}]`,
    DELIFEQ: "-key old",
  },
};

const hashes: CommandGroup = {
  type: "hash",
  reads: {
    "HGETALL,HKEYS,HVALS,HLEN": "key",
    "HGET,HEXISTS,HSTRLEN": "key field",
    HMGET: "key {field}",
    HRANDFIELD: "key count? [WITHVALUES]",
    HSCAN: `key cursor [${PAGE}|NOVALUES]`,
    "HTTL,HPTTL,HEXPIRETIME,HPEXPIRETIME": `key (${FIELDS})`,
  },
  creators: {
    "HSET,HMSET": "-key {field value}",
    HSETNX: "+key field value",
    HSETEX: `-key [NX|XX|FNX|FXX|KEEPTTL|${EXPIRY}|FIELDS #{field value}]`,
    "HINCRBY,HINCRBYFLOAT": "+key field amount",
  },
  writes: {
    HDEL: "-key {field}",
    HGETDEL: `-key (${FIELDS})`,
    HGETEX: `-key [${EXPIRY}|PERSIST|${FIELDS}]`,
    "HEXPIRE,HPEXPIRE,HEXPIREAT,HPEXPIREAT": `-key time [NX|XX|GT|LT|${FIELDS}]`,
    HPERSIST: `+key (${FIELDS})`,
  },
};

const lists: CommandGroup = {
  type: "list",
  reads: {
    LLEN: "key",
    LINDEX: "key index",
    LRANGE: "key start stop",
    LPOS: "key element [RANK rank|COUNT count|MAXLEN size]",
  },
  creators: {
    "LPUSH,RPUSH": "+key {value}",
    LMOVE: "-key +key (LEFT|RIGHT) (LEFT|RIGHT)",
    RPOPLPUSH: "-key +key",
    SORT: `key [BY by-pattern|${LIMIT}|GET* get-pattern|ASC|DESC|ALPHA|STORE !key]`,
  },
  writes: {
    "LPUSHX,RPUSHX": "+key {value}",
    LINSERT: "+key (BEFORE|AFTER) pivot value",
    LSET: "-key index value",
    "LPOP,RPOP": "-key count?",
    LREM: "-key count element",
    LTRIM: "-key start stop",
  },
};

const sets: CommandGroup = {
  type: "set",
  reads: {
    "SCARD,SMEMBERS": "key",
    SISMEMBER: "key member",
    SMISMEMBER: "key {member}",
    SRANDMEMBER: "key count?",
    SSCAN: `key cursor [${PAGE}]`,
    "SUNION,SINTER,SDIFF": "{key}",
    SINTERCARD: "#{key} [LIMIT count]",
  },
  creators: { SADD: "+key {member}", SMOVE: "-key +key element", "SUNIONSTORE,SINTERSTORE,SDIFFSTORE": "!key {key}" },
  writes: { SREM: "-key {member}", SPOP: "-key count?" },
};

const sortedSets: CommandGroup = {
  type: "zset",
  reads: {
    ZCARD: "key",
    ZSCORE: "key member",
    ZMSCORE: "key {member}",
    "ZRANK,ZREVRANK": "key member [WITHSCORE]",
    "ZCOUNT,ZLEXCOUNT": "key from to",
    ZRANGE: `key from to [BYSCORE|BYLEX|REV|${LIMIT}|WITHSCORES]`,
    ZREVRANGE: "key from to [WITHSCORES]",
    "ZRANGEBYSCORE,ZREVRANGEBYSCORE": `key from to [WITHSCORES|${LIMIT}]`,
    "ZRANGEBYLEX,ZREVRANGEBYLEX": `key from to [${LIMIT}]`,
    ZRANDMEMBER: "key count? [WITHSCORES]",
    ZSCAN: `key cursor [${PAGE}|NOSCORES]`,
    "ZUNION,ZINTER": `#{key} [${COMBINE}|WITHSCORES]`,
    ZDIFF: "#{key} [WITHSCORES]",
    ZINTERCARD: "#{key} [LIMIT count]",
    GEODIST: "key member member [M|KM|FT|MI]",
    "GEOHASH,GEOPOS": "key {member}?",
    GEORADIUS_RO: `key longitude latitude radius ${UNIT} [${GEO_SHOW}]`,
    GEORADIUSBYMEMBER_RO: `key centre radius ${UNIT} [${GEO_SHOW}]`,
    GEOSEARCH: `key [${GEO_AREA}|${GEO_SHOW}]`,
  },
  creators: {
    ZADD: "-key [NX|XX|GT|LT|CH|INCR] {number member}",
    ZINCRBY: "+key number member",
    ZRANGESTORE: `!key key from to [BYSCORE|BYLEX|REV|${LIMIT}]`,
    "ZUNIONSTORE,ZINTERSTORE": `!key #{key} [${COMBINE}]`,
    ZDIFFSTORE: "!key #{key}",
    GEOADD: "-key [NX|XX|CH] {number latitude member}",
    GEORADIUS: `key longitude latitude radius ${UNIT} [${GEO_SHOW}|STORE !key|STOREDIST !key]`,
    GEORADIUSBYMEMBER: `key centre radius ${UNIT} [${GEO_SHOW}|STORE !key|STOREDIST !key]`,
    GEOSEARCHSTORE: `!key key [${GEO_AREA}|${GEO_ORDER}|STOREDIST]`,
  },
  writes: {
    ZREM: "-key {member}",
    "ZPOPMIN,ZPOPMAX": "-key count?",
    "ZREMRANGEBYRANK,ZREMRANGEBYSCORE,ZREMRANGEBYLEX": "-key from to",
  },
};

const streams: CommandGroup = {
  type: "stream",
  reads: {
    "XLEN,XINFO GROUPS": "key",
    "XRANGE,XREVRANGE": "key from to [COUNT count]",
    XPENDING: "key group [IDLE time] from? to? count? consumer?",
    "XINFO STREAM": "key [FULL|COUNT count]",
    "XINFO CONSUMERS": "key group",
  },
  creators: {
    XADD: `-key [NOMKSTREAM|${TRIM}|IDMPAUTO value|IDMP value value] id {field value}`,
    "XGROUP CREATE": "+key group from [MKSTREAM|ENTRIESREAD count]",
  },
  writes: {
    XDEL: "-key {id}",
    XDELEX: `-key [${REFERENCES}|IDS #{id}]`,
    XTRIM: `-key [${TRIM}]`,
    XACK: "-key group {id}",
    XACKDEL: `-key group [${REFERENCES}|IDS #{id}]`,
    XNACK: "-key group (SILENT|FAIL|FATAL) [IDS #{id}|RETRYCOUNT count|FORCE]",
    XCLAIM: "-key group value time {id} [IDLE time|TIME time|RETRYCOUNT count|FORCE|JUSTID|LASTID id]",
    XAUTOCLAIM: "-key group value time from [COUNT count|JUSTID]",
    XSETID: "-key id [ENTRIESADDED count|MAXDELETEDID id]",
    XCFGSET: "-key [IDMP-DURATION time|IDMP-MAXSIZE size]",
    "XGROUP CREATECONSUMER": "+key group value",
    "XGROUP DELCONSUMER": "-key group consumer",
    "XGROUP DESTROY": "-key group",
    "XGROUP SETID": "-key group from [ENTRIESREAD count]",
  },
};

const vectorSets: CommandGroup = {
  type: "vectorset",
  reads: {
    "VCARD,VDIM,VINFO": "key",
    "VGETATTR,VISMEMBER": "key member",
    VEMB: "key member [RAW]",
    VLINKS: "key member [WITHSCORES]",
    VRANDMEMBER: "key count?",
    VRANGE: "key from to count?",
    VSIM: `key (ELE member|${VECTOR}) [WITHSCORES|WITHATTRIBS|COUNT count|EPSILON distance|EF size|FILTER filter|FILTER-EF size|TRUTH|NOTHREAD]`,
  },
  creators: { VADD: `-key [REDUCE count] (${VECTOR}) member [CAS|NOQUANT|BIN|Q8|EF size|SETATTR value|M size]` },
  writes: { VREM: "-key member", VSETATTR: "-key member value" },
};

const arrays: CommandGroup = {
  type: "array",
  reads: {
    "ARCOUNT,ARLEN,ARNEXT": "key",
    ARGET: "key index",
    ARMGET: "key {index}",
    ARGETRANGE: "key start stop",
    ARSCAN: "key start stop [LIMIT count]",
    ARGREP: "key from to [EXACT* text|MATCH* text|GLOB* pattern|RE* regex|AND|OR|LIMIT count|WITHVALUES|NOCASE]",
    AROP: "key start stop (SUM|MIN|MAX|AND|OR|XOR|MATCH text|USED)",
    ARLASTITEMS: "key count [REV]",
    ARINFO: "key [FULL]",
  },
  creators: {
    ARSET: "-key index {value}",
    ARMSET: "-key {index value}",
    ARINSERT: "-key {value}",
    ARRING: "-key size {value}",
  },
  writes: { ARDEL: "-key {index}", ARDELRANGE: "-key {start stop}", ARSEEK: "-key index" },
};

export const DATA_GROUPS: CommandGroup[] = [
  server,
  keys,
  strings,
  hashes,
  lists,
  sets,
  sortedSets,
  streams,
  vectorSets,
  arrays,
];

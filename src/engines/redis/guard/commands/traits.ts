/** What a write does beyond what its syntax says. */
export type Traits = {
  /** It takes data away and puts none in its place. */
  onlyRemoves?: boolean;
  deletesKey?: boolean;
  /** It changes only its key's expiry: to a time, or after a span, given in units of so many milliseconds. */
  expiry?: { unit: number; isTime: boolean };
  /** It changes only named parts of its key: the read that shows one, and the argument that names them. */
  parts?: { read: string; argument: string };
  /** For a pop or a move, the end of its first key that it takes from. `given`: its LEFT or RIGHT says. */
  takesFrom?: "first" | "last" | "given";
  /** It changes a stream's groups or adds to it, so new entries make no difference to it. */
  ignoresNewEntries?: boolean;
  /** Its reply can hold integers above 2^53, which a script would round. */
  hasLongIntegers?: boolean;
  /** It also changes the series that its keys feed through compaction rules. */
  feedsCompaction?: boolean;
  /** It can be undone, unlike the others of its group. */
  hasUndo?: boolean;
  isFromModule?: boolean;
  /** It loses nothing with one of these options, without all of those, or without that argument. */
  harmless?: { with?: string[]; without?: string[]; lacking?: string };
};

/** A command may stand in several rows. */
export const TRAITS: [names: string, traits: Traits][] = [
  ["DEL,UNLINK", { onlyRemoves: true, deletesKey: true }],
  ["EXPIRE", { onlyRemoves: true, expiry: { unit: 1000, isTime: false } }],
  ["PEXPIRE", { onlyRemoves: true, expiry: { unit: 1, isTime: false } }],
  ["EXPIREAT", { onlyRemoves: true, expiry: { unit: 1000, isTime: true } }],
  ["PEXPIREAT", { onlyRemoves: true, expiry: { unit: 1, isTime: true } }],
  ["PERSIST", { expiry: { unit: 1, isTime: false } }],
  ["GETDEL,DELEX,DELIFEQ,HDEL,HGETDEL,HEXPIRE,HPEXPIRE,HEXPIREAT,HPEXPIREAT", { onlyRemoves: true }],
  ["LPOP,RPOP,LREM,LTRIM,SREM,SPOP,ZREM,ZPOPMIN,ZPOPMAX", { onlyRemoves: true }],
  ["ZREMRANGEBYRANK,ZREMRANGEBYSCORE,ZREMRANGEBYLEX,XDEL,XDELEX,XACKDEL,XTRIM", { onlyRemoves: true }],
  ["XGROUP DELCONSUMER,VREM,ARDEL,ARDELRANGE", { onlyRemoves: true }],
  ["JSON.DEL,JSON.FORGET,JSON.ARRPOP,JSON.ARRTRIM,TS.DEL,CF.DEL,FT.SUGDEL", { onlyRemoves: true }],

  ["HSET,HMSET,HSETEX,HDEL,HGETDEL,HGETEX", { parts: { read: "HGET", argument: "field" } }],
  ["HEXPIRE,HPEXPIRE,HEXPIREAT,HPEXPIREAT", { parts: { read: "HGET", argument: "field" } }],
  ["ZADD,ZREM,GEOADD", { parts: { read: "ZSCORE", argument: "member" } }],
  ["LSET", { parts: { read: "LINDEX", argument: "index" } }],
  ["ARMSET,ARDEL", { parts: { read: "ARGET", argument: "index" } }],
  ["VADD,VREM", { parts: { read: "VEMB", argument: "member" } }],

  ["LPOP,ZPOPMIN", { takesFrom: "first" }],
  ["RPOP,RPOPLPUSH,ZPOPMAX", { takesFrom: "last" }],
  ["LMOVE", { takesFrom: "given" }],
  ["XADD,XACK,XNACK,XCLAIM,XAUTOCLAIM,XCFGSET,XGROUP SETID,XGROUP DESTROY", { ignoresNewEntries: true }],
  ["TS.ADD,TS.MADD,TS.INCRBY,TS.DECRBY,TS.DEL", { feedsCompaction: true }],
  ["TS.CREATE", { hasUndo: true }],
  ["BITFIELD,INCREX,ARSET,ARMSET,ARINSERT,ARRING,ARDEL,ARDELRANGE,ARSEEK", { hasLongIntegers: true }],

  ["SET,MSETEX,GEOADD,JSON.SET", { harmless: { with: ["NX"] } }],
  ["GETEX,HGETEX,INCREX", { harmless: { lacking: "time" } }],
  ["ZADD", { harmless: { with: ["NX", "INCR"] } }],
  ["HSETEX", { harmless: { with: ["NX", "FNX"] } }],
  ["COPY", { harmless: { without: ["REPLACE"] } }],
  ["XADD", { harmless: { without: ["MAXLEN", "MINID"] } }],
  ["BITFIELD", { harmless: { without: ["SET", "INCRBY"] } }],
];

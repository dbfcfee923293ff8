import { OWN_STATEMENT } from "./own-statements.ts";

/** SQL that stands in our source. It can be built only from literals, so no caller's text gets into it. */
export class Fixed {
  /** A condition on the column `query` that leaves our own statements out. */
  static readonly NOT_OWN: Fixed = new Fixed(`query !~* '${OWN_STATEMENT}'`);

  private constructor(readonly text: string) {}

  static of(parts: TemplateStringsArray, ...pieces: Fixed[]): Fixed {
    return new Fixed(String.raw(parts, ...pieces.map((piece) => piece.text)));
  }
}

/** Write `@name.thing` for something of the extension `name`. The driver puts in the extension's schema. */
export const sql = Fixed.of;

/** A pattern for the schemas of Postgres and Multigres themselves. */
export const SYSTEM_SCHEMAS = sql`'^(pg_.*|information_schema|multigres)$'`;

import type { Line } from "../api/schema.gen";

export const line = (seq: number, fields: Partial<Line> = {}): Line => ({
  id: seq,
  seq,
  chat: "coordinator",
  from: "coordinator",
  kind: "text",
  text: "",
  time: 0,
  ...fields,
});

export const lines = (from: number, to: number, fields: Partial<Line> = {}) =>
  Array.from({ length: to - from + 1 }, (_, index) => line(from + index, fields));

import { api, unwrap } from "../api/client";

export function sendMessage(chat: string, message: string, idempotencyKey: string, steer = false) {
  const params = { path: { chat }, header: { "Idempotency-Key": idempotencyKey } };
  return unwrap(api.POST("/api/chats/{chat}/messages", { params, body: { message, steer } }));
}

/// <reference types="vitest/config" />
import react from "@vitejs/plugin-react";
import { defineConfig } from "vite";

const yard = { target: process.env.YARDARM_URL ?? "http://127.0.0.1:3000", changeOrigin: true };

export default defineConfig({
  plugins: [react()],
  server: { host: "127.0.0.1", port: 5173, strictPort: true, proxy: { "/api": yard, "/sign-in": yard } },
  build: {
    // The server's content security policy refuses fonts and workers from data: URLs.
    assetsInlineLimit: 0,
    license: { fileName: "licenses.txt" },
    chunkSizeWarningLimit: 700,
  },
  test: { include: ["src/**/*.test.{ts,tsx}"] },
});

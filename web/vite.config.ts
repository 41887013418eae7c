/// <reference types="vitest/config" />
import react from "@vitejs/plugin-react";
import { defineConfig, type ProxyOptions } from "vite";

const yard: ProxyOptions = {
  target: process.env.YARDARM_URL ?? "http://127.0.0.1:3000",
  changeOrigin: true,
  // Left alone, the proxy holds the stream open when the server dies, and the app never reconnects.
  configure: (proxy) =>
    proxy.on("proxyRes", (upstream, _request, response) => upstream.on("error", () => response.destroy())),
};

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
